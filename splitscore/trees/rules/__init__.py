"""Split conditions and decision rules as text, shared by the reports and the exports."""
