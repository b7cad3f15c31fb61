"""Word vectors, Sent2vec and ELMo, and their pretraining."""
