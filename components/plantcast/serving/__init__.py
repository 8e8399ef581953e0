"""The HTTP server, which answers with each area's champion."""
