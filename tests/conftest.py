import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The plain kernels are the oracle: oneDNN's differ in rounding and in what they accept.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
