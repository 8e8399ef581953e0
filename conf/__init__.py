"""The plant files of the demo plants."""
