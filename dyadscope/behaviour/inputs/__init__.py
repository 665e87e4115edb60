"""What a model reads of each stream, and where it has too little to go on."""
