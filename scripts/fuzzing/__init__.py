"""The differential fuzzer: random TensorFlow graphs must convert to TensorFlow's numbers."""
