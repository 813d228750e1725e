"""The CrossGuard pack: the rules of a site, applied to resources."""
