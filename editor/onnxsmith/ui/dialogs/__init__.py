"""Dialogs: for transforms, reports and questions."""
