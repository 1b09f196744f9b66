"""The kinds of model, one folder for each, and the protocol through which all else knows them."""
