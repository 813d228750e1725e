"""The plugin's resources that several back ends share."""
