"""One folder for each batch scheduler."""
