"""Format the notes of a dataset for assertions."""

from splitscore.diagnostics import format_flag


def format_notes(dataset):
    """Return all notes as one string, with options written as command-line flags."""
    return " ".join(note.format_text(format_flag) for note in dataset.notes)
