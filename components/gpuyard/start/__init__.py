"""Starting out: a new project, and the schemas that editors read."""
