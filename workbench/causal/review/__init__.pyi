from .verdict import checked_claim as checked_claim, review_graph as review_graph
