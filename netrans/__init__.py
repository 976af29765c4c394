"""Convert TensorFlow models to ACU with Datalog rules."""
