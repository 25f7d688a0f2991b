"""One arm over many recordings: a reading of each, and what drifts between them."""
