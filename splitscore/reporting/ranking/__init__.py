"""Views of a ranking: text and Markdown from shared blocks, JSON and CSV from records."""
