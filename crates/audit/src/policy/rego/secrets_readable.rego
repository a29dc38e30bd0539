offends if {
	some rule in input.review.object.rules
	count(object.get(rule, "resourceNames", [])) == 0
	some verb in rule.verbs
	verb in {"list", "watch", "*"}
	some group in rule.apiGroups
	group in {"", "*"}
	some resource in rule.resources
	resource in {"secrets", "*"}
}
