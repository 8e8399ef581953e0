"""Questions to a model about the controls: what if, how does a target respond, and what should be done."""
