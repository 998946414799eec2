"""What a lower precision does to the answers of trained models, on real inputs."""
