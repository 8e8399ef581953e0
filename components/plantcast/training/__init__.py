"""The training pipeline and its steps."""
