"""Terminal, Markdown, HTML, JSON and CSV views of results. No view reads the input rows."""
