"""An image as a SIF file on shared storage."""
