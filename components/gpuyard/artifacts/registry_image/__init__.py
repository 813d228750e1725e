"""An image in a registry."""
