"""A virtualenv on top of an image."""
