"""`bert_esim`: the model, its networks, and their inputs."""
