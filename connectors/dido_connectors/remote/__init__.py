"""Tables that stay on their own server, which routes, draws and counts their rows."""
