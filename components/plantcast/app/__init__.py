"""The use cases, each written once. Commands, flows, HTTP routes and the Python API only translate to these."""
