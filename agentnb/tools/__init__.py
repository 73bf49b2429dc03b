"""The agent's hands, and the rules they work under."""
