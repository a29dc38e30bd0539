offends if {
	some subject in input.review.object.subjects
	foreign(subject, input.review.namespace)
}

foreign(subject, home) if {
	subject.kind == "ServiceAccount"
	not object.get(subject, "namespace", "") in {"", home}
}

foreign(subject, home) if {
	subject.kind == "Group"
	startswith(subject.name, "system:serviceaccounts")
	subject.name != sprintf("system:serviceaccounts:%s", [home])
}

foreign(subject, home) if {
	subject.kind == "User"
	startswith(subject.name, "system:serviceaccount:")
	not startswith(subject.name, sprintf("system:serviceaccount:%s:", [home]))
}
