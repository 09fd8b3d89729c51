"""The rule table: the forms that a rule can take, and how a callee's rules are found."""
