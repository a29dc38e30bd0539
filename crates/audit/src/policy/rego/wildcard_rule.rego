offends if {
	some rule in input.review.object.rules
	some field in ["verbs", "apiGroups", "resources"]
	"*" in rule[field]
}
