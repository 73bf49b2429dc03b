"""Events become blocks, and blocks become HTML: for the chat, a cell's output and the report."""
