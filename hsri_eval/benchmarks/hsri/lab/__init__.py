"""A lab's own folder: videos, transcripts, and marks in a sheet or in ELAN files."""
