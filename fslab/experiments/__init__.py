"""The papers' protocols, the resumable runner, and what the notebooks show."""
