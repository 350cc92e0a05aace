"""The default explorer of interactive domains: it remembers, searches, and verifies."""
