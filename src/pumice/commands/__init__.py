"""Command lists, passes and their checks; submitting and staging."""
