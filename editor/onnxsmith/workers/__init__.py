"""Work in a separate process, and the bridges to the libraries that run there."""
