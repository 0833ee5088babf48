"""Tables and charts of scores against a swept setting."""
