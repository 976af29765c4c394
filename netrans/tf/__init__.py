"""TensorFlow models: containers, the op table and preparation."""
