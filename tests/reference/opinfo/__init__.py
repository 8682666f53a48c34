"""The parts of `record_opinfo.py`."""

import os

# Where there is a GPU, op_db adds samples that ask for it, which no recording can hold.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
