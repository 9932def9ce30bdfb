"""Writing sources out for other programs. No export says more about a participant than their id."""
