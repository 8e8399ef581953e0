"""Raw records and a plan in; a forecast and its interval out, in plant units."""
