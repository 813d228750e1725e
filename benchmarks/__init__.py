"""Speed, as ratios between things that are timed side by side in one run. See docs/speed.md."""
