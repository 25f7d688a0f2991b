"""Commission and weigh without a motion program: from poses in which a hand has let go."""
