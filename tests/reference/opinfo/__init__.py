"""The parts of `record_opinfo.py`."""
