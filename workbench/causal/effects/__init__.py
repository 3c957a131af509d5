"""What each perturbation did to each variable."""
