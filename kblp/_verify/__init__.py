"""Does a fit meet its knowledge between mesh points?"""
