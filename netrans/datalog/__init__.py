"""Datalog: syntax, checks, planning and the pyDatalog adapter. Knows neither TF nor ACU."""
