"""`align`: alignment features of a frozen encoder's word states, under a kernel and trees."""
