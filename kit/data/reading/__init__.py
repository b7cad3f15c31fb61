"""From a competition's files to pairs and labels."""
