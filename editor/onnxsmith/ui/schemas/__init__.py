"""The dialogs for schemas: the manager, the form and the operator browser."""
