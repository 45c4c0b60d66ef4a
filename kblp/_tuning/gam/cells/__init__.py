"""Cell effects in a GAM: finding tables, shrinking their effects, and fitting all the rows."""
