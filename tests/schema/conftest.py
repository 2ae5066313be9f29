from tests.input_fixtures import read_input, write_input

__all__ = ["read_input", "write_input"]
