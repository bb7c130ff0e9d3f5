"""`larp evaluate`: what a model can do, from a recording that it was not trained on."""
