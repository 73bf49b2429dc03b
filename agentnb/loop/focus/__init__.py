"""For a model too small to steer itself: one place, one question, and the answer begun for it."""
