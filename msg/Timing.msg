# Accompanies each message derived from an image. Times are seconds on the control nodes' ROS clock.
float64 seen        # Arrival time of the image at /encoder, with transport jitter removed
float64 predicted   # Time at which /dynamics published the state; 0 before that
float64 changed     # `seen` of the latest image that differed from its predecessor; 0 if unknown
string graph_id     # Identifies this run of the graph. Nodes ignore messages with another id
