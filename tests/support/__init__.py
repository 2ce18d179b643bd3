"""What the integration tests, the lab tests and the benchmarks share."""
